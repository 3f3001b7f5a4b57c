package joblog

import (
	"strings"
	"sync"
)

func init() { register(translatedFormats) }

// bash speaks the language of the job's locale.
var translatedFormats = []format{
	{source: "shell", kind: Complaint, match: "{file}{: | : }ligne {line}{: | : |\u00a0: }{text}", traits: survivable, fix: translatedError},
	{source: "shell", kind: Complaint, match: "{file}: {Zeile|línea|riga|linha|строка|行|줄} {line}: {text}", traits: survivable, fix: translatedError},
}

// translations give the words of bash and the C library in French, German, Spanish, Italian,
// Portuguese, Russian, Chinese, Japanese and Korean.
var translations = map[string][]string{
	"Killed":  {"Processus arrêté", "Getötet", "Terminado (killed)", "Ucciso", "Morto", "Убито", "已杀死", "強制終了", "죽었음"},
	"Aborted": {"Abandon", "Abgebrochen", "Abortado", "Annullato", "Аварийный останов", "已放弃", "中止", "중지됨"},
	"Segmentation fault": {
		"Erreur de segmentation", "Speicherzugriffsfehler", "Violación de segmento", "Errore di segmentazione", "Falha de segmentação",
		"Ошибка сегментирования", "段错误", "세그멘테이션 오류",
	},
	"Bus error": {"Erreur du bus", "Bus-Zugriffsfehler", "Error del bus", "Errore di bus", "Erro no barramento", "Ошибка шины", "总线错误", "バスエラー", "버스 오류"},
	"(core dumped)": {
		"(Speicherabzug geschrieben)", "(`core' generado)", "(core dump creato)", "(imagem do núcleo gravada)", "(образ памяти сброшен на диск)",
		"（核心已转储）", "(コアダンプ)", "(코어 덤프됨)",
	},
	"command not found": {
		"commande introuvable", "Kommando nicht gefunden", "orden no encontrada", "comando non trovato", "comando não encontrado",
		"команда не найдена", "未找到命令", "コマンドが見つかりません", "명령어를 찾을 수 없음",
	},
	"No such file or directory": {
		"Aucun fichier ou dossier de ce type", "Datei oder Verzeichnis nicht gefunden", "No existe el fichero o el directorio", "File o directory non esistente",
		"Arquivo ou diretório inexistente", "Нет такого файла или каталога", "没有那个文件或目录", "そのようなファイルやディレクトリはありません", "그런 파일이나 디렉터리가 없습니다",
	},
	"Permission denied": {
		"Permission non accordée", "Keine Berechtigung", "Permiso denegado", "Permesso negato", "Permissão negada", "Отказано в доступе",
		"权限不够", "許可がありません", "허가 거부",
	},
	": ": {" : ", "\u00a0: "},
}

var toEnglish = sync.OnceValue(func() *strings.Replacer {
	var pairs []string
	for english, others := range translations {
		for _, other := range others {
			pairs = append(pairs, other, english)
		}
	}
	return strings.NewReplacer(pairs...)
})

func translatedError(r *report) {
	r.Message, r.frame().File = toEnglish().Replace(r.Message), strings.TrimSuffix(r.frame().File, "\u00a0")
	bashError(r)
}
