"""Training runs made elsewhere: reading their logs, and scoring them."""
