"""`guard audit`: reading past conversations from log files, and reporting what a policy would have done with them."""
