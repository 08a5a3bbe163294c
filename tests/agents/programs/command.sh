# The scripted agent as a command: sh command.sh SESSION. It keeps its sessions in files.
text=$(cat)
echo >>"$1"
case $text in
*count) printf 'turn %d' $(wc -l <"$1") ;;
*stream) printf 'one '; sleep 0.05; printf 'two '; sleep 0.05; printf three ;;
*file) printf 'the report' >"$THREADWISE_FOLDER/out/report.txt" ;;
*echo) cd "$THREADWISE_FOLDER" && cat preamble.txt && echo "$text" && grep -r '' in; true ;;
*hang) trap 'echo cancelled >>log; exit' TERM; echo working; while :; do sleep 0.1; done ;;
*crash) printf half; kill -9 $$ ;;
esac
