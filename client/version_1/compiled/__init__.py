"""The contracts as release 0.1.0 compiled them. These files never change."""
