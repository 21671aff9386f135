"""The clusters under test. Each starts when it is made, and stops when its owner closes."""
