# Up, Down or Stay from the filing's own words, in the three steps of Jeong and Kim (2022). Needs no prices.
_target_: dartboard.labels.lexicon.Lexicon
folder: ${conf:lexicon}
threshold: 0.75       # the share of one sign that step 3 asks for
negative_weight: 0.6  # offsets the longer list of negative words
