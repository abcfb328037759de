"""What an analyst can do with a release: find it, see what a decision would do, and decide."""
