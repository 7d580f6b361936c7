"""The HTML page that shows what a reduction kept, and how it got there."""
