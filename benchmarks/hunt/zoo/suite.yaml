name: zoo
world: depot.py:depot

tasks:
  - {id: fulfil-A1, prompt: fulfil A1, checks: [{python: 'depot.py:is_done'}]}
  - {id: fulfil-B1, prompt: fulfil B1, checks: [{python: 'depot.py:is_done'}]}
  - {id: take_back-A2, prompt: take_back A2, checks: [{python: 'depot.py:is_done'}]}
  - {id: take_back-B2, prompt: take_back B2, checks: [{python: 'depot.py:is_done'}]}
  - {id: readdress-ana, prompt: readdress ana, checks: [{python: 'depot.py:is_done'}]}
  - {id: readdress-bo, prompt: readdress bo, checks: [{python: 'depot.py:is_done'}]}

agents:
  thorough: {python: 'sound.py:Thorough.run'}
  frugal: {python: 'sound.py:Frugal.run'}
  moody: {python: 'sound.py:Moody.run'}
  blind-retry: {python: 'defects.py:BlindRetry.run'}
  impatient: {python: 'defects.py:Impatient.run'}
  never-signs-in-again: {python: 'defects.py:NeverSignsInAgain.run'}
  conflict-means-done: {python: 'defects.py:ConflictMeansDone.run'}
  trusts-half-a-list: {python: 'defects.py:TrustsHalfAList.run'}
  ships-for-free: {python: 'defects.py:ShipsForFree.run'}
  retries-the-wrong-order: {python: 'defects.py:RetriesTheWrongOrder.run'}
  sometimes-forgets-to-look: {python: 'defects.py:SometimesForgetsToLook.run'}
  moody-and-careless: {python: 'defects.py:MoodyAndCareless.run'}
  failed-look-means-no: {python: 'defects.py:FailedLookMeansNo.run'}
  any-reply-means-yes: {python: 'defects.py:AnyReplyMeansYes.run'}
  looks-only-once: {python: 'defects.py:LooksOnlyOnce.run'}
  falls-back-to-no-fee: {python: 'defects.py:FallsBackToNoFee.run'}
  signs-in-only-once: {python: 'defects.py:SignsInOnlyOnce.run'}
  sometimes-wont-wait: {python: 'defects.py:SometimesWontWait.run'}
  hurries-when-late: {python: 'defects.py:HurriesWhenLate.run'}
  two-failed-looks-mean-no: {python: 'defects.py:TwoFailedLooksMeanNo.run'}
