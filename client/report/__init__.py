"""Self-contained HTML pages, with charts in SVG and no script."""
