"""An active appearance model of each cartilage plate, fitted to the result of `knn`.

Training turns each labelled plate into an atlas, puts the atlases' surfaces in correspondence, and
learns how their shape and texture vary. Segmenting synthesises the plate that best explains the
scan under the k-NN mask, which leaves that mask's spurs out.

"The thesis" in this package is C. N. Öztürk's (2016), and the method is its chapter 6.
"""
