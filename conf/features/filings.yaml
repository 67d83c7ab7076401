# `factors`, with counts of filings by title, the days since the last, and their tone. Needs data.filings.
_target_: dartboard.features.FeatureSet
sets: [factors, filings]
extra: {}
