"""What any part may use: errors, logging, atomic files, devices, the Hub, and sharing work between processes."""

VERSION = "0.4.0"
