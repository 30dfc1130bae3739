"""What joins the rest: building, searching within a budget, and the build folder."""
