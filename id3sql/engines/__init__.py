"""All that runs SQL. The files here hold what engines share, and a package each what differs."""
