"""The chance that an object is catalogued: one interface, and a file for each way in which surveys state it."""
