"""The exchange protocol: coalitions that swap verified neurons."""
