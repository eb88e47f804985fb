name: flaky
world: depot.py:depot

tasks:
  - {id: readdress-ana, prompt: readdress ana, checks: [{python: 'depot.py:is_done'}]}
  - {id: readdress-bo, prompt: readdress bo, checks: [{python: 'depot.py:is_done'}]}

agents:
  skips: {python: 'flaky.py:Skips.run'}
  rarely-skips: {python: 'flaky.py:RarelySkips.run'}
  crashes: {python: 'flaky.py:Crashes.run'}
  duplicates: {python: 'flaky.py:Duplicates.run'}
  rarely-duplicates: {python: 'flaky.py:RarelyDuplicates.run'}
  woken-by-errors: {python: 'flaky.py:WokenByErrors.run'}
