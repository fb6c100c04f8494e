"""The database side of training: it profiles the columns, codes the rows and counts them."""
