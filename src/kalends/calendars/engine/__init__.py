"""The search that every calendar shares.

A calendar says which days of a year it wants (`days`) and at which times (`pattern`). A zone's
`timeline` turns those wall-clock readings into instants (`zoned`), and `combined` joins and trims
the resulting series. Sets are bit masks, so that counting needs no walk.
"""
