"""SSD's records of images with boxes, and its augmentation of them.

Images here are OpenCV's: (height, width, channels). All arithmetic is in float32 and in the fork's
order, since a last bit can decide the pixel at which a crop begins.
"""
