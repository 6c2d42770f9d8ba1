from pathlib import Path

VERSION_1 = Path(__file__).with_name("version-1")
