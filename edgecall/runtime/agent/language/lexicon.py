"""Everyday words, by what they do in a request. They are English, with the commonest of some other languages."""

import unicodedata
from functools import lru_cache

from edgecall.runtime.wire.relevance import stem


@lru_cache(4096)
def fold(word: str) -> str:
    """A word without its case, accents and apostrophes."""
    letters = unicodedata.normalize("NFKD", word.casefold())
    return unicodedata.normalize("NFC", "".join(c for c in letters if not ("\u0300" <= c <= "\u036f" or c in "'’")))


def listed(words: str) -> frozenset[str]:
    return frozenset(map(fold, words.split()))


def stems(words: str) -> frozenset[str]:
    return frozenset(map(stem, listed(words)))


def _groups(text: str) -> list[frozenset[str]]:
    return [stems(group) for group in text.split("|")]


JOINERS = listed("and then also plus but so afterwards")
ARTICLES = listed("a an the some my our your any")
VAGUE = listed(
    """something anything someone somebody anyone somewhere anywhere whatever thing things stuff few bit here there else
    nothing everything outside inside nearby unknown none null user default please quick short new nice cold hot little
    current currently latest local later soon again real away warm nicer best favourite favorite usual couple several
    report update info information details status item items cup cups glass round lot lots mine yours ours theirs
    whole entire"""
)
SOMETIME = listed("""today tonight tomorrow morning afternoon evening weekend week moment minute while""")
# They point at something that was said before, or that a call is yet to return.
POINTERS = listed("it that there him her them they he she those same again too instead also one")
FOREIGN = listed(
    """el la los las un una unos por favor que qué del al en es para con mi quiero pon der das den dem ein eine einen
    und bitte ist im mir ich wie von nach auf für le les une des du est et je moi dans pour quel quelle il di che per
    uma um com não qual na pra luz liga ligar desliga desligar het een voor"""
)

# Verbs that go with any object, and so say little of which tool is meant.
LIGHT_VERBS = stems("set turn start add put make switch change show check create open run take on off out new up down")
READING_VERBS = stems(
    """get check look lookup search find read list show tell fetch query retrieve return is has calculate compute
    convert translate define count test track status"""
)
ACTING_VERBS = stems(
    """set turn switch start stop add put create make send book order buy pay play open close lock unlock delete remove
    cancel call print move run change update submit schedule reserve transfer take record log enable disable toggle
    release
    renew sell dim brighten kill shut flip pass drop shoot tune control adjust arm launch request raise register"""
)
COMMITTING_VERBS = stems("buy sell order book reserve pay transfer")
UNDOING_VERBS = stems(
    "cancel delete remove stop pause clear undo erase abort unsend refund scrap off disable cancela annule lösche"
)
LEAST = stems("off mute silent silence none minimum min lowest")
MOST = stems("max maximum full fully highest loudest brightest completely")

# Each pair is two groups that mean the opposite of each other.
_POLES = _groups(
    """on enable activate start resume active enciende encender prende activa allume einschalten ein accendi liga 开 開
    | off disable deactivate stop kill cut out pause inactive apaga apagar desactiva éteins éteindre ausschalten aus
      spegni desliga 关 關
    | open unlock opened abre abrir ouvre déverrouille öffne entriegle apri
    | close shut lock cierra cerrar ferme verrouille schließe chiudi 锁 鎖
    | up raise increase higher louder | down lower decrease reduce quieter
    | show | hide | allow permit accept approve | block deny reject | next forward | previous
    | delete erase | keep restore recover"""
)
_SYNONYMS = _groups(
    """large big huge grande groß großen grand 大 | small little tiny pequeño petit klein kleinen piccolo 小
    | medium mediano mediana moyen mittel medio 中 | front delantera avant vorne 前 | back rear trasera arrière 后 後
    | left izquierda gauche links 左 | right derecha droite rechts 右 | quick fast rapid | quiet silent
    | heat warm | cool chill | auto automatic | child children kid | senior pensioner | urgent emergency asap
    | run ran jog jogging running | swim swam swimming | cycle bike bicycle biking
    | message text sms mensaje nachricht | send tell write forward | email mail | call phone ring dial
    | photo picture pic selfie | book reserve reservation | order buy purchase | find search lookup
    | directions navigate navigation route guide | remind reminder | remove delete erase | create add new
    | price cost quote worth | stock share | shopping grocery | music song track tune playlist
    | drink beverage | light lamp | define meaning mean
    | pay payment | parcel package shipment | television tv | car vehicle | color colour
    | mph mile | kmh kph kilometer"""
)
# ISO 639 and ISO 4217 codes that do not begin like their English names.
_CODES = _groups(
    """en english | es spanish español | de german deutsch | zh chinese mandarin | ja japanese | nl dutch | el greek
    | pt portuguese | sv swedish | pl polish | tr turkish | fr french français | usd dollar buck | gbp pound sterling
    | eur euro | jpy yen | cny yuan renminbi | chf franc | inr rupee | krw won | mxn peso | cad canadian"""
)
_UNDOING_PREFIXES = ("un", "dis", "de")


@lru_cache(4096)
def synonyms(word: str) -> frozenset[str]:
    """The stems that can stand for a stem, itself included."""
    return frozenset([word]).union(*(group for group in (*_SYNONYMS, *_CODES) if word in group))


@lru_cache(4096)
def agreeing(word: str) -> frozenset[str]:
    """The synonyms of a stem, and all that are on its side of a pair of opposites."""
    return synonyms(word).union(*(group for group in _POLES if word in group))


@lru_cache(4096)
def opposites(word: str) -> frozenset[str]:
    """The stems that mean the opposite of a stem, whether or not they are words: "lock" gives "dislock" too."""
    made = {stem(prefix + word + ending) for prefix in _UNDOING_PREFIXES for ending in ("", "e") if len(word) > 2}
    made |= {word.removeprefix(prefix) for prefix in _UNDOING_PREFIXES[:2] if len(word) > len(prefix) + 2}
    return frozenset(made - {word}).union(*(_POLES[at ^ 1] for at, group in enumerate(_POLES) if word in group))


def is_polar(word: str) -> bool:
    return any(word in group for group in _POLES)
