"""`-r`: combine objects into one, which a later link must treat as it would have treated them.

Names are resolved and repeated definitions dropped, as in any link. Then each reference becomes a relocation
again. That needs a symbol, and so does each atom that is to stay one, so where the inputs have none that
survives, a temporary label is made.
"""
