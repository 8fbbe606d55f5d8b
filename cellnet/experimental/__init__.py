"""What MindSpore keeps in `mindspore.experimental`."""

from cellnet.experimental import optim as optim
