"""The Python interface. It checks whose call it is, and delegates."""
