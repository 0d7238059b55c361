import java.util.Objects;
import java.util.function.Function;
import org.apache.lucene.analysis.Analyzer;
import org.apache.lucene.analysis.CharArraySet;
import org.apache.lucene.analysis.LowerCaseFilter;
import org.apache.lucene.analysis.StopFilter;
import org.apache.lucene.analysis.TokenStream;
import org.apache.lucene.analysis.en.EnglishAnalyzer;
import org.apache.lucene.analysis.en.EnglishPossessiveFilter;
import org.apache.lucene.analysis.miscellaneous.ASCIIFoldingFilter;
import org.apache.lucene.analysis.snowball.SnowballFilter;
import org.apache.lucene.analysis.standard.StandardTokenizer;
import org.apache.lucene.search.BooleanClause.Occur;
import org.apache.lucene.search.BooleanQuery;
import org.apache.lucene.search.MatchNoDocsQuery;
import org.apache.lucene.search.Query;
import org.apache.lucene.util.QueryBuilder;

/** Analyses raw text much as ASC does by default, and builds the queries of matching/forms.py. */
final class LuceneText {
  /** For documents and phrases, since "change in control" must not match "change of control". */
  static final Analyzer EVERY_WORD = english(CharArraySet.EMPTY_SET);

  private static final Analyzer NO_STOP_WORDS = english(EnglishAnalyzer.ENGLISH_STOP_WORDS_SET);

  static Function<String, Query> parser(String form) {
    return switch (form) {
      case "any" -> text -> words(text, Occur.SHOULD);
      case "all" -> text -> words(text, Occur.MUST);
      case "phrase" -> LuceneText::phrase;
      case "exclude" -> LuceneText::withoutLastWord;
      default -> throw new IllegalArgumentException("no such form of query: " + form);
    };
  }

  private static Query words(String text, Occur occur) {
    return orNothing(new QueryBuilder(NO_STOP_WORDS).createBooleanQuery(Lucene.FIELD, text, occur));
  }

  /** A PhraseQuery, or a TermQuery if the text is one word. */
  private static Query phrase(String text) {
    return orNothing(new QueryBuilder(EVERY_WORD).createPhraseQuery(Lucene.FIELD, text));
  }

  private static Query withoutLastWord(String text) {
    int space = text.lastIndexOf(' ');
    return new BooleanQuery.Builder()
        .add(words(text.substring(0, space), Occur.SHOULD), Occur.MUST)
        .add(phrase(text.substring(space + 1)), Occur.MUST_NOT)
        .build();
  }

  /** QueryBuilder returns null for a text without terms. */
  private static Query orNothing(Query query) {
    return Objects.requireNonNullElse(query, new MatchNoDocsQuery("no terms"));
  }

  private static Analyzer english(CharArraySet stopWords) {
    return new Analyzer() {
      @Override
      protected TokenStreamComponents createComponents(String field) {
        var tokenizer = new StandardTokenizer();
        TokenStream words = new LowerCaseFilter(new EnglishPossessiveFilter(tokenizer));
        words = new StopFilter(new ASCIIFoldingFilter(words), stopWords);
        return new TokenStreamComponents(tokenizer, new SnowballFilter(words, "English"));
      }
    };
  }
}
