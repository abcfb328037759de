"""What people do, whether from the command line, the page or the API."""
