"""The response at moved rows, read off a model's trees in place of predictions.

``ranked`` joins the trees that ``_libraries`` has read into one set of arrays, and says
what each leaf demands of each feature. ``ranked_table`` reduces the table to what their
splits can tell apart, and ``boxes`` finds the rows in each leaf. Two kinds of
``engine`` then compute how the rows' margins change when a feature moves:
``bitset_engine`` with numpy, and ``walk`` with numba. ``model`` holds all of this for
one model, ``check`` compares it with the model, and ``tree_backend`` turns the changes
into what ALE and partial dependence need. ``parts`` gives the exact Shapley values of
rows, and ``twigs`` does so with numba.

Some words have one meaning here. A *margin* is a raw score before any link: the
intercept plus one leaf from each tree. A *column* is one of the model's inputs that
some split reads, after any pipeline. A *feature* is one of the caller's; it *owns* the
columns that are made from it, several if it is one-hot encoded. A *rank* is a value's
place among its column's thresholds. A *pool* is a list of values of one feature, as
ranks: its columns × points. A *change* is what a row's margins gain when one of its
features takes another value.
"""
