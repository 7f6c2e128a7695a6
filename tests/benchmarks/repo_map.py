"""Times the repo map, cold and warm: python tests/benchmarks/repo_map.py REPO "a task" """

import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from agentdesk.harness.code.child import Child, Question
from agentdesk.harness.workspace import Store

if __name__ == "__main__":
    repo, task = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        store = Store(Path(folder, "store"), str(Path(repo).absolute()))
        question = Question(str(store.folder), folder, store.fetch().commit, task, 2000)
        for label in ("cold", "warm", "warm", "warm"):
            started = time.monotonic()
            with closing(Child("mapper", question)) as child:
                answer = child.answer(60)
            seconds = time.monotonic() - started
            print(f"{label}: {seconds:.2f} s, {len(answer.text.encode())} bytes, partial: {answer.partial}")
        print(answer.problem or answer.text)
