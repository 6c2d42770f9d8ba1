"""The party-affiliation game. contracts/game/ is its twin, turn for turn."""
