"""The engine and its runners: in one process, or on Kafka."""
