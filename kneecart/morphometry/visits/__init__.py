"""A knee's visits, measured together: on one bone surface, one tAB and one set of regions."""
