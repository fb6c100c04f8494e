"""Values, Relations and trees as SQL expressions. Nothing here runs a statement."""
