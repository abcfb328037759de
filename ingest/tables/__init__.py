"""Tables as people save them, read into series. `forenote.ingest.files` is the way in."""
