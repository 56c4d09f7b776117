"""Times tilesaw beside the best that we can get from its peers, and compares the answers."""
