#!/usr/bin/env python
from agentdesk.cli import main

if __name__ == "__main__":
    main()
