"""Running on Kafka. Connectors publish frames with kafka-python, and Faust workers hand them to the runner.

The store, not Kafka, says how far each partition has been read: `transaction.py` has the commit rule.
This module and `settings` stay quick to import, since every command that reads the settings loads them.
"""
