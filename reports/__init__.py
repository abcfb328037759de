"""Charts, numbers and dates in words, the writer of files, and the offline reports."""
