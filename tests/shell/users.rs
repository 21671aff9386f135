//! Owner, group and mode, as two ordinary users meet them in the shell.

use super::check;

#[test]
fn users_reach_only_what_the_modes_allow() {
    check(
        r#"$ as() { SENGI_HOME=$PWD/$1 fs "${@:2}"; }
        $ for user in ann bob; do SENGI_HOME=$PWD/$user sengi cluster join "$(sengi cluster invite user $user)"; done 2> /dev/null
        $ echo secret > f && chmod 600 f && as ann put f $D
        put: Permission denied: ann may not …
        [exit 1]
        $ as ann put -p f && as ann stat '%u %g %a' /user/ann f
        ann … 755
        ann … 600
        $ as bob get /user/ann/f stolen
        get: Permission denied: bob may not …
        [exit 1]
        $ as bob test -r /user/ann/f || as bob test -w /user/ann || test -e stolen
        [exit 1]
        $ for change in rm 'chmod 666' 'chown bob' 'truncate 0' 'setrep 1' 'appendToFile f' 'put -f f'; do as bob $change /user/ann/f; done 2>&1 | grep -c 'Permission denied'
        7
        [exit 1]
        $ as ann chown bob f
        chown: Permission denied: …
        [exit 1]
        $ fs chgrp bob /user/ann/f && as ann chmod g+r f && as bob cat /user/ann/f
        secret
        $ fs chmod 1777 $D && as ann put f $D/anns && as bob mkdir $D/bobs && as bob touchz $D/bobs/x && as bob chmod 700 $D/bobs
        $ as bob rm $D/anns
        rm: Permission denied: …
        [exit 1]
        $ as ann mkdir open && as ann chmod 777 open && as bob mkdir /user/ann/open/bobs && as bob touchz /user/ann/open/bobs/x
        $ as ann rm -r open
        rm: Permission denied: …
        [exit 1]
        $ as ann ls -R -C $D
        ls: Permission denied: …
        D/anns
        D/bobs
        [exit 1]
        $ as ann rm $D/anns && as bob cat /user/ann/.Trash/Current$D/anns
        Deleted D/anns
        cat: Permission denied: …
        [exit 1]"#,
    );
}
