"""Reading, repairing, augmenting and simulating clips."""
