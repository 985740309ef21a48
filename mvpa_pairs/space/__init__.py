"""Where the voxels are. This is the one package that tells the kinds of space apart.

A *grid* is every place that an image has a value for, and a *frame* is an array with one value for each of them. A
*space* is some of a grid's places, in order: the voxels. The name of a template, such as MNI152NLin2009cAsym, is
another thing, and is called a *space label*.
"""
