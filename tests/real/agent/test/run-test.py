"""Usage: run-test.py FOLDER, where FOLDER holds the program. As the real driver does, it works and logs there."""

import os
import subprocess
import sys
from pathlib import Path

if len(sys.argv) != 2:
    sys.exit(__doc__)
os.chdir(sys.argv[1])
search = [os.environ.get("LD_LIBRARY_PATH"), str(Path.cwd().parent)]
os.environ.update(LD_LIBRARY_PATH=":".join(filter(None, search)), HSA_TOOLS_LIB="librocm-debug-agent.so.2")
if not Path("kernel.hipfb").exists():
    sys.exit("the code object is not beside the program")
result = subprocess.run(["./rocm-debug-agent-test", "0"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
Path("run-test.log").write_text(result.stdout)
print(result.stdout, end="")
sys.exit(result.returncode)
