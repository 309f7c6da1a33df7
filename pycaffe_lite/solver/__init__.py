"""Caffe's solver: the loop, update rules, rate schedules, snapshots, and what it logs."""
