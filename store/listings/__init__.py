"""The tables behind the pages, the JSON API and the CSV files: flat records, read from a connection.

A record's fields are the API's keys and the file's columns, so renaming one breaks users' scripts.
"""
