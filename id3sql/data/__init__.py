"""The data of `id3sql demo`.

penguins.csv holds the Palmer Archipelago penguins (CC0), collected by Kristen Gorman and Palmer
Station LTER, and published as `palmerpenguins` by Allison Horst, Alison Hill and Kristen Gorman.
"""
