"""The engines that write an answer."""
