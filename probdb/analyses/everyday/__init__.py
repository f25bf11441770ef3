"""The everyday questions: Datalog programs that ship with probdb, and the calls that fill them in."""
