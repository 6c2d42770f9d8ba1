"""Access to an Ethereum chain over JSON-RPC."""
