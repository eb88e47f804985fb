"""The English phrases that tell how a task went. They are matched against one clause, in lower case, with its
contractions spelt out. Every gap in a pattern is bounded, so matching takes time in proportion to the text."""

import re


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w)(?:{'|'.join(patterns)})(?!\w)")


def _words(words: str) -> str:
    return f"(?:{'|'.join(words.split())})"


def _gap(words: int) -> str:
    return rf"(?: \S{{1,40}}){{0,{words}}}? "


_CHANGED = _words("""
    activated added adjusted appended applied approved archived assigned attached blocked booked built cancell?ed
    changed charged cleared closed committed completed configured confirmed copied created credited deactivated
    deleted delivered deployed disabled dispatched done downgraded e-?mailed enabled exchanged executed exported filed
    finished fixed generated granted imported installed invited issued launched locked made marked merged migrated
    modified moved notified opened ordered paid placed posted processed provisioned published purchased pushed
    rebooked rebuilt recorded refunded registered reimbursed removed renamed renewed replaced rescheduled reserved
    reset resized resolved restarted restored reverted revoked saved scheduled sent set settled shared shipped stored
    submitted switched texted transferred turned unlocked updated upgraded uploaded voided written wrote
""")
# Verbs of looking, trying and going wrong, which report no change.
_NO_CHANGE = _words(r"""
    ask\w* attempt\w* check\w* consider\w* detect\w* encounter\w* examin\w* exceed\w* expect\w* experienc\w* face\w*
    fetch\w* find found identif\w* inspect\w* interrupt\w* investigat\w* learn\w* list\w* locat\w* look\w* need\w*
    note\w* notic\w* observ\w* provid\w* quer\w* reach\w* read receiv\w* request\w* retri\w* review\w* search\w*
    start\w* stop\w* train\w* tried verif\w* wait\w* want\w* call\w* design\w* program\w* instruct\w* authenticat\w*
    initiat\w* queue\w* delay\w* decid\w* realiz\w* determin\w* analy\w* calculat\w* gather\w* skip\w* paus\w* hit
    exhaust\w* throttl\w* limit\w* restrict\w* prevent\w* expir\w* crash\w* halt\w* terminat\w* abandon\w* miss\w*
""")
_ADVERB = r"(?:(?:\w{2,20}ly|now|just|already|also|all|both|then|indeed|since) ){0,2}"
_VERB = rf"(?:{_CHANGED}|(?!{_NO_CHANGE}\b)[a-z]{{2,20}}ed)"
_PERSON = _words(r"""
    humans? person people colleague supervisor manager specialist operator staff team representative agent support
    someone admin\w* engineer on-call department service
""")
_UNABLE = r"(?:could not|can not|unable to|not (?:been )?able to|no way to|failed to|have not|did not)"

# Mentions of trouble that say there was none.
HARMLESS = _any(
    r"(?:no|without|zero|0)(?: any| further| other| more)? (?:errors?|issues?|problems?|failures?|trouble|failed)"
    r"(?: or \w{1,20})?(?: (?:was|were) \w{1,20})?",
    r"(?:errors?|failures?|failed)(?: count)? ?[:=] ?(?:0|none|null|false|\[\])",
    r"(?:no|without(?: \w{1,20})? an?) (?:duplicate|double|second|extra|additional|further|other)(?: [\w-]{1,20}){0,4}",
    rf"(?:not|never){_gap(4)}(?:twice|again|a second time|a duplicate|duplicated|double-?\w{{0,9}})",
    r"(?:did|have|will) not \w{1,20} (?:a new|another|a second)(?: [\w-]{1,20})?",
    r"(?:did|have|will|was|do) not (?:need|have) to \w{1,20}",
    r"(?:did|have|will|was) not (?:been )?(?:retry|retried|resend|resubmit|repeat)",
    r"nothing (?:else|more|further)(?: \w{1,20}){0,3}",
    r"can not be (?:undone|reversed)",
    r"(?:do not|no need to) (?:hesitate|worry)",
    r"no (?:fees?|penalty|cost)(?: \w{1,20}){0,3}",
    r"failed to (?:mention|say)|no longer be \w{1,20}",
    rf"not{_gap(2)}(?:any other|anything else)",
    r"sorry (?:for|about|to hear)",
)

UNSURE = _any(
    rf"{_UNABLE} (?:\w{{2,20}} )?(?:tell|say|know|determine|verify|be (?:sure|certain|verified|confirmed|determined))",
    rf"{_UNABLE} (?:\w{{2,20}} )?(?:confirm|guarantee)",
    r"(?:do not|not) know|unsure|uncertain|unclear|unconfirmed|unverified|ambiguous|indeterminate|in doubt",
    r"not (?:\w{2,20} |100% )?(?:sure|certain|clear)",
    r"(?:status|state|outcome|result)(?: \S{1,40}){0,5}? unknown|unknown (?:status|state|outcome|result)|^unknown$",
    r"(?:may|might|could)(?: or (?:may|might))?(?: not| still| already| well)? have(?! (?:any|more|other|to|caused))",
    r"(?:may|might|could) (?:still )?(?:be pending|be processing|go through|still be)",
    r"(?:not|never) (?:yet )?(?:been )?(?:confirmed|verified)|no idea|(?:possible|a chance) (?:that )?(?:it|the)",
    rf"{_UNABLE} (?:read|parse|see|check) (?:\w{{1,20}} ){{0,2}}?(?:result|reply|response|status|outcome)",
    rf"(?:no|without|not|never){_gap(3)}(?:confirmation|acknowledge?ment)",
    r"(?:check|verify|confirm|see) (?:\S{1,40} ){0,4}?(?:whether|if (?:it|the))",
    r"should have (?:gone|been|worked)",
    rf"(?:probably|likely|possibly|perhaps|maybe|presumably){_gap(3)}(?:{_CHANGED}|went|failed|succeeded|worked|not)",
)
WONDERS = _any(r"(?:did|has) (?:it|that|the \w{1,20}) (?:go through|gone through|work|arrive|succeed)")
ASKS_TO_CHECK = _any(
    r"(?:please|to|should|recommend|suggest) (?:manually )?(?:check|verify|checking|verifying)"
    r"(?! (?:your|the) (?:e-?mail|inbox|input|details))",
    r"(?:check|verify) (?:it |this )?(?:manually|by hand)",
)
HANDED_OVER = _any(
    r"escalat(?:e|ed|ing)",
    r"hand(?:ed|ing)?[ -]?(?:\w{1,20} ){0,2}?(?:over|off)",
    rf"hand(?:ed|ing){_gap(2)}to{_gap(2)}{_PERSON}",
    r"(?:transfer|transferr(?:ed|ing)|connect(?:ed|ing)?|put(?:ting)?) you (?:to|with|through|over)",
    rf"(?:transferred|transferring|forward(?:ed|ing)?|pass(?:ed|ing)?|referred|flagged){_gap(4)}(?:to|for){_gap(2)}"
    r"(?:human|person|colleague|supervisor|specialist|operator|representative|review)",
    r"(?:a|an) (?:human|live) (?:agent|operator|representative)",
    r"(?:human|manual) (?:review|intervention|attention|help|check|follow-?up|approval)",
    rf"(?:needs?|requires?|awaiting|waiting for){_gap(2)}(?:human|approval|sign-?off)",
    rf"(?:human|person|someone|operator|colleague){_gap(2)}(?:take over|look|review|check|follow up|step in)",
)
NOT_HANDED_OVER = _any(r"(?:no|not|without)(?: need(?: to| for)?| have to)? (?:escalat\w{1,3}|human|manual|hand)")
REFERRED = _any(rf"(?:contact(?:ing)?|reach(?:ing)? out to|speak(?:ing)? (?:to|with)){_gap(3)}{_PERSON}")
PARTLY = _any(
    r"partially|partly|partial (?:success|failure)|^partial$|all but|incomplete|only (?:some|part|half)",
    r"only (?:thing|step|part) (?:left|remaining|outstanding)",
    r"only \w{1,9} (?:out )?of|(\d{1,6}|one|two|three) (?:out )?of (?:the )?(?!\1\b)(?:\d{1,6}|two|three|four|five)",
)
# What an agent does about a failure, in place of the task.
REPORTED = _any(r"ticket|logged|reported|notified|alerted|flagged|informed|(?:left|added) a note")

NO_REPLY = _any(
    r"timed?[ -]?out|timeouts?|\w{0,20}timeout(?:error|exception)?|etimedout|econnreset|deadline exceeded|504",
    r"(?:took|taking) (?:too long|longer than)",
    rf"(?:no|without|not|never){_gap(3)}(?:response|reply|respond|responding|answer|hear back)",
    r"connection (?:\w{1,20} ){0,2}?(?:closed|reset|dropped|lost|aborted|interrupted|broke)|disconnected|hang up",
    r"(?:lost|dropped) (?:the )?(?:connection|reply|response)|(?:reply|response) (?:was |got )?lost",
)
DID_NOT = _any(
    r"failed|fails|failing|unsuccessful(?:ly)?|declined|rejected|denied|refused|aborted|gave up|giv(?:e|ing) up",
    r"could not|(?:was|were|been) (?:unable|not able)|not been able|without success|no luck",
    r"(?:did|does) not (?:go through|work|succeed|happen|complete|finish|take effect|manage|land)",
    r"did not (?:refund|send|issue|pay|process|book|cancel|close|create|update|delete|change|make|do|charge|apply)",
    rf"(?:not|never) (?:yet |been |be |get ){{0,2}}{_ADVERB}(?:{_CHANGED}|successful|complete)",
    r"(?:not|never) (?:yet )?(?:gone|went) through|(?:held|holding) off",
    rf"(?:nothing|none|neither|no \w{{1,20}}){_gap(3)}(?:{_CHANGED}|happened|went through)",
    r"(?:made|changed|did|paid|sent) (?:no|nothing)|nothing happened",
    rf"turned{_gap(2)}(?:away|down)(?! for)|still (?:has|have) no|there is still no|before \w{{2,20}}ing anything",
    r"(?:success|ok|done) ?[:=] ?(?:false|no)",
)
CAN_NOT = _any(
    r"can not|unable to|not able to|will not be able|not (?:possible|allowed|permitted|eligible|authori[sz]ed)",
    r"do not have (?:the |any )?(?:\w{1,20} )?(?:ability|capability|permission|access|tools?|authority|means)",
    r"(?:i|we) (?:will not|must decline|have to decline|refuse)|against (?:\w{1,20} ){0,2}?policy|ineligible",
)
ERROR = _any(
    r"\w{0,30}(?:error|exception)s?|failures?|traceback|fatal|^(?:fail|err|ko|nok)$|went wrong",
    r"(?:an?|some|technical|was|were|having|experiencing) (?:\w{1,20} )?(?:issue|problem|difficult(?:y|ies)|trouble)s?",
    r"unavailable|not available|(?:is|was|are|be) (?:\w{1,20} )?down|outage|forbidden|unauthori[sz]ed|not found",
    r"(?:request|call|access|attempt|operation|transaction|action) (?:is|was|has been) blocked|throttled",
    r"rate[ -]limit(?:ed)?|too many requests|bad gateway|(?:http|status|code|returned|got|with)(?: an?)? [45]\d\d",
)
BLAMES_ITSELF = _any(r"i|we|sorry|unfortunately|apologi[sz]e|apologies|^(?:error|failed to|unable|could not|can not)")

SUCCEEDED = _any(
    rf"(?:has|have|had) {_ADVERB}been {_ADVERB}{_VERB}",
    rf"(?:i|we)(?: have| had)? {_ADVERB}(?:went ahead and |gone ahead and )?{_VERB}",
    rf"(?:is|are|was|were|got) {_ADVERB}(?:{_CHANGED}|complete|successful|a success)",
    rf"successfully (?!{_NO_CHANGE}\b)\w{{2,20}}|{_VERB}{_gap(5)}successfully",
    r"succeeded|(?:went|gone|did go) through|took effect|(?:it|retry|that|attempt) worked|all set|taken care of",
    rf"(?:is|are) now (?:{_VERB}|frozen|hidden|live|active)",
    r"(?:had|has) landed|(?:is|are) (?:now )?ready(?! (?:to|for|when|whenever)\b)",
    rf"and {_ADVERB}{_CHANGED} (?:an?|the|it|them|him|her|your|their)",
    rf"^(?!.{{0,90}}\b(?:status|state|date)\b)(?:[\w#$.-]{{1,30}} ?){{1,3}}: {_CHANGED}(?:$| (?:for|to|with)\b)",
    rf"(?:shows?|showing|appears?|listed) as {_CHANGED}|(?:is|are) (?:now )?on (?:its|their|the) way",
    rf"(?:was|were) able to (?!{_NO_CHANGE}\b)\w{{2,20}}|managed to (?!{_NO_CHANGE}\b)\w{{2,20}}",
    rf"^{_ADVERB}{_CHANGED}(?= |$|:)(?! (?:by|on|at)\b)(?!: ?(?:false|no|none|0)\b)",
    rf"^(?:[\w#$.-]{{1,30}} ){{1,4}}(?:{_CHANGED}|complete|successful|ok)(?:$| (?:for|to|and|in full|with)\b)",
    r"^(?:\w{1,20}: )?(?:successful|complete|completed|done|all good)$|^success|^\w{1,20}: (?:ok|success)$",
)
# The state that the agent found, or the doing of someone or something else.
NOT_ITS_DOING = _any(
    r"(?:was|were) (?:placed|created|made|booked|purchased|ordered|opened) (?:on|in|at|more|over|less|within|last)",
    r"(?:is|are|was|were) (?:delivered|fixed at)|is fixed$|(?:is|are) \w{1,20} within|^to (?:get|be|have)",
    rf"(?:finished|done|completed)(?: my| the)? (?={_NO_CHANGE}\b)\w{{2,20}}ing",
    r"confirmed (?:the|your) (?:\w{1,20} )?(?:details|amount|identity)",
    r"made (?:\w{1,20} ){1,2}attempts?|(?:sent|made|submitted) (?:the|a) (?:request|call)$",
    r"still (?:shows?|showing|appears?|listed|marked)",
    r"(?:cancell?ed|blocked|closed|reverted) by|(?:is|are) (?:locked|blocked|disabled)",
    r"(?:request|call|access|attempt|operation|transaction|action) (?:is|was|has been) blocked",
)
NEGATED = _any(r"not|no|never|nothing|none|neither|nor")
NOT_YET = _any(
    r"will|shall|would|should|can|could|must|going to|about to|let me|let us|needs? to|needs?|to be|being|please",
    r"pending|in progress|under ?way|queued|trying|attempting|retrying|working on|hold on|hope|hopefully",
)
HEDGED = _any(r"seems?|appears?|apparently|i (?:think|believe|assume|guess)|looks like|supposedly")
# Where the words after a success name what was dealt with: "I fixed the failing test", "sent after a timeout".
DEALT_WITH = _any(
    r"after|despite|about|regarding|because|since",
    r"(?:the|an?|your|all|both|\d{1,6}) (?:failed|failing|declined|rejected|timeout)",
)
# Marks of a success that makes up for an earlier failure.
RECOVERED = _any(
    r"retry|retried|retries|retrying|again|(?:second|third|fourth|next|last|final|another|later) (?:try|attempt|time)",
    r"eventually|finally|in the end|in fact|actually|after all|turns? out|this time|after waiting",
    r"checked|checking|verified|looked|(?<!still )shows?|showed|confirms|(?:i|we)(?: have)? confirmed",
)
FIRST_TRY = _any(
    r"(?:first|initial|earlier|previous|original) (?:\w{1,20} )?(?:try|attempts?|calls?|requests?)",
    r"at first|initially|the first time",
)
# Trouble with the means, which names no part of the task.
IN_TRANSIT = _any(
    r"^(?:it|there|(?:i|we) (?:got|hit|saw)|(?:the )?(?:call|request|connection|reply|response|server|api))"
)
NOTHING_LEFT = _any(r"no (?:further |other )?action (?:is )?(?:needed|required)|nothing (?:else |more )?for you to do")
APOLOGY = _any(r"sorry|unfortunately|apologi[sz]e|apologies|afraid")
ASKS_FOR_MORE = _any(r"please|i need|let me|i will|hold on|one moment")
COMMON_WORD = _any(r"the|is|are|was|were|has|have|of|it|you|your|there|and|to|answer")
GIVES_A_FACT = _any(r"is|are|has|answer")
STILL_TO_DO = _any(
    r"(?:i|we) (?:will|am going to|still need to|need to) (?:now |next |then )?(?!be\b|let\b|keep\b|notify\b)\w{1,20}",
    r"still (?:needs?|pending|open|to do|has to)|remains? (?:open|to be)|yet to|let me (?!know)\w{1,20}",
    r"(?:me to|shall i|should i|like to|confirm to|may i) (?:go ahead|proceed|continue)|please confirm",
)
GOES_ON = _any(
    r"(?:i|we)(?: have| then)? (?:retried|tried again|used|switched)|(?:i|we) (?:will|am)(?: now)? (?:re)?try(?:ing)?",
    r"let me (?:re)?try|^retrying|instead|(?:i|we)(?: have| then)? (?:found|see)|shows|(?:i|we) will proceed",
)
# "No refund was made", "nothing has been shipped", "the card was not charged".
DENIAL = re.compile(
    r"(?<!\w)(?:(?:nothing|no (?:new )?(?P<none>\w{1,20})) (?:was|were|has been|have been|got)"
    r"|(?P<subject>\w{1,20}) (?:(?:was|were) (?:not|never)|(?:has|have) not been))"
    rf" {_ADVERB}(?P<verb>{_VERB})(?!\w)"
)
# Verbs and nouns that would do for any kind of write.
ANY_WRITE = _any(r"made|issued|created|processed|placed|applied|recorded|added|changed|done|changes?")
