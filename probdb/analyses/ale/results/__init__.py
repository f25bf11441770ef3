"""What `probdb.ale` returns: maps, tables and summaries, and the folder that they become."""
