"""What `logismos` and `bci` share. Both find the bones first, and then the cartilage on them."""
