"""What parties do together: the game, the exchange of neurons, the merge and the vote. No I/O."""
