"""The everyday questions and ALE over HTTP: their requests, their routes and what a worker does for each."""
