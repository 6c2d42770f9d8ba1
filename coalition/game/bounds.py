"""The largest game that the contract takes. Importing this does not import networkx."""

MAX_PARTIES = 1024
MAX_EDGES = 5000
MAX_COALITIONS = 256
