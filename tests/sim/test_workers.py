import subprocess
import sys

FORK_AFTER_OPENCV = """
import cv2, numpy as np
from splatpilot.sim.workers import worker_pool

def blur(_):
    return int(cv2.GaussianBlur(np.ones((2000, 2000), np.uint8), (9, 9), 2).max())

cv2.setNumThreads(3)
blur(0)
with worker_pool("fork") as pool:
    print(*pool.map(blur, range(2)), end=" ")
print(cv2.getNumThreads())
"""


def test_workers_can_be_forked_after_opencv_has_started_its_threads():
    done = subprocess.run([sys.executable, "-c", FORK_AFTER_OPENCV], capture_output=True, text=True, timeout=60)
    assert done.stdout == "1 1 3\n"
