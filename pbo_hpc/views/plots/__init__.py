"""What the plots show, shared by the web pages and the figure for papers."""
