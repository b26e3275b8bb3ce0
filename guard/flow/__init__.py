"""Depthwise flow signatures (Jeong et al., arXiv 2602.01897), as tensor code."""
