"""Whether a release looks broken. It is pure: streams/admission.py brings the store to it."""
